"""The concepts and messages as types. Imports nothing else of ours."""
