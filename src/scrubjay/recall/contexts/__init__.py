"""Retrieve, rank, pack into a budget and say why. Each kind of context is a preset of one packer."""
