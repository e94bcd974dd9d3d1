name: scrubjay
description: One long-term memory for all your AI agents.
