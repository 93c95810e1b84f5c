"""The protocols between the core and its adapters. An optional ability is a protocol of its own."""
