"""What every adapter for SAP shares: descriptions of functions, values, replies, transports and the mock."""
