"""Writing pages: plan a Change, judge it, apply it."""
