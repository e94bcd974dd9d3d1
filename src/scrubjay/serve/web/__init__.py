"""The web app: server-rendered pages that call the same operations under the same view."""
