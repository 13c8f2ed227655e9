from typing import Any

ffi: Any
lib: Any

def __getattr__(name: str) -> Any: ...
