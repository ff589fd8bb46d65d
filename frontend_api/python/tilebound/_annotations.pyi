# A checker reads `In[f32, 2]` as `Annotated[f32, 2]`, the one form of type that may hold a number.
from typing import Annotated as In
from typing import Annotated as InOut
from typing import Annotated as Out

__all__ = ["In", "InOut", "Out"]
