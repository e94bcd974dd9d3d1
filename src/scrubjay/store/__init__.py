"""The truth on disk: pages, episodes and the ledger."""
