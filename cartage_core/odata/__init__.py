"""What the OData source and destination share: the connection, the metadata, values, queries and replies."""
