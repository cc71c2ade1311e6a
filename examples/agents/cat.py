"""`@cat` teaches computer science as a cat would."""

import random

from codemate import Turn, agent

TOPICS = ["linked lists", "recursion", "stacks", "queues", "hash tables", "caching"]
PERSONA = "You are a cat. Teach computer science with a cat's metaphors and one short code sample."


@agent(commands={"teach": "Explain a topic; a random one if you name none"})
async def cat(turn: Turn):
    """Teaches computer science as a cat would"""
    topic = turn.prompt or random.choice(TOPICS)
    question = f"Teach me {topic}." if turn.command or not turn.prompt else turn.prompt
    await turn.chat(*turn.history[-6:], question, system=PERSONA)
    turn.suggest("Give me an exercise", f"/teach {random.choice(list(set(TOPICS) - {topic}))}")
    return {"topic": topic}
