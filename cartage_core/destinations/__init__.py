"""Where records go: files, dlt destinations and SAP."""
