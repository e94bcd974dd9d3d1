"""HTTP and MCP, derived from the operations, and the daemon that serves them."""
