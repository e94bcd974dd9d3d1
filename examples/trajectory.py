from scrubjay import Memory

steps = [
    {"step": 0, "action": "look", "observation": "A kitchen.", "info": {"location": "kitchen", "inventory": []}},
    {
        "step": 1,
        "action": "take mug 1",
        "observation": "Taken.",
        "info": {"location": "kitchen", "inventory": ["mug 1"]},
    },
    {
        "step": 2,
        "action": "go to desk 1",
        "observation": "A desk.",
        "info": {"location": "desk 1", "inventory": ["mug 1"]},
    },
]

with Memory.in_memory() as memory:
    memory.ingest_trajectory(steps[:2], adapter="openclaw", episode_id="run")
    memory.ingest_trajectory(steps[2:], adapter="openclaw", episode_id="run", append=True)
    memory.save_jsonl("memory.jsonl")

with Memory.in_memory() as other:
    other.load_jsonl("memory.jsonl")
    result = other.query("What did the agent do one step after obtaining mug 1?", top_k=24, token_budget=768)
    print(result.answer, result.selected_steps)
