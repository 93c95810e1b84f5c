"""What the core expects of sources, destinations, stores, engines and steps. Each declares what it can do."""
