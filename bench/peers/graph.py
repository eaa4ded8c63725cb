"""The agent that `langgraph dev` serves: deepagents' default one, over real files."""

import os

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain_openai import ChatOpenAI

agent = create_deep_agent(
    model=ChatOpenAI(model="scripted", use_responses_api=False),
    backend=FilesystemBackend(root_dir=os.environ["WORKSPACE"], virtual_mode=True),
)
