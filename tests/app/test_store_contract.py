from oven_app.sessions.contract import StoreContract
from oven_app.sessions.jsonl import JsonlStore
from oven_app.sessions.memory import MemoryStore


class TestJsonlStore(StoreContract):
    def make_store(self, folder):
        return JsonlStore(folder)


class TestMemoryStore(StoreContract):
    def make_store(self, folder):
        return MemoryStore()
