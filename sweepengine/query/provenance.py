"""Recording a query's arguments on its answer, so that an export's provenance includes them."""

import functools
import inspect
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.store.reader import Store

QUERY_ATTRIBUTE = "sweepengine_query"  # in the `attrs` of a DataFrame or Dataset, as JSON


def record_arguments[**Parameters, Answer: Any](
    query: Callable[Parameters, Answer],
) -> Callable[Parameters, Answer]:
    """Decorate a method of `Result` so that its answer's `attrs` describe the call."""

    @functools.wraps(query)
    def recording_query(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Answer:
        answer = query(*args, **kwargs)
        answer.attrs.update(describe_call(query, args, kwargs))
        return answer

    return recording_query


def describe_call(
    query: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, str]:
    """Return the `attrs` for a call of a method of `Result`; none if all arguments are defaults."""
    parameters = inspect.signature(query).parameters
    passed_arguments = dict(zip(parameters, args, strict=False)) | dict(kwargs)
    del passed_arguments["self"]
    converted = {name: _convert_to_json(value) for name, value in passed_arguments.items()}
    arguments = {
        name: value
        for name, value in converted.items()
        if name not in parameters or value != parameters[name].default
    }
    description = {"name": query.__name__, "arguments": arguments}
    return {QUERY_ATTRIBUTE: json.dumps(description)} if arguments else {}


def add_attrs(frames: Iterable[pd.DataFrame], attrs: dict[str, str]) -> Iterator[pd.DataFrame]:
    for frame in frames:
        frame.attrs.update(attrs)
        yield frame


def serialize_provenance(store: Store, attrs: Mapping[Any, Any]) -> str:
    """Return the store's provenance as JSON, with the `query` that an answer's `attrs` describe."""
    query = {"query": json.loads(attrs[QUERY_ATTRIBUTE])} if QUERY_ATTRIBUTE in attrs else {}
    return json.dumps(store.provenance() | query)


def _convert_to_json(value: Any) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case np.number() | np.bool_() if not isinstance(value, np.timedelta64):
            return value.item()
        case os.PathLike():
            return os.fspath(value)
        case pd.DataFrame():
            return f"a table of {len(value)} rows"
        case Mapping():
            return {str(key): _convert_to_json(item) for key, item in value.items()}
        case Collection() if getattr(value, "ndim", 1):
            return list(map(_convert_to_json, value))
    return getattr(value, "__name__", None) or str(value)
