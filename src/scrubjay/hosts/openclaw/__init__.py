"""OpenClaw: a plugin in the memory slot."""
