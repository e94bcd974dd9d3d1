"""Export, import and the importers. All of them end in one plan, which is applied whole or not at all."""
