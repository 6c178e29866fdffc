"""The small notations that options use for numbers, lists and names."""

import argparse
import re
from pathlib import Path
from typing import Any


def number(text: str) -> int | float:
    """An int where the value is whole, as in 1e5."""
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    return int(text) if text.isdigit() else int(value) if value.is_integer() else value


def numbers(text: str) -> list[int | float]:
    return [number(part) for part in text.split(",")]


def one_or_more_numbers(text: str) -> Any:
    return numbers(text) if "," in text else number(text)


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=VALUE")
    return name, value


def change(text: str) -> tuple[int | float, list[int | float]]:
    first_round, colon, means = text.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError(f"{text!r} must have the form ROUND:P,P,...")
    return number(first_round), numbers(means)


def path(text: str) -> Path:
    return Path(text).expanduser()


def literal(text: str) -> Any:
    """A number, a list (1,9 or 1:9), a list of lists (1,2:9,8), a truth value, or a word."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text[:1].isalpha() and text != "inf":
        return text
    parts = list(map(one_or_more_numbers, text.split(":")))
    return parts if len(parts) > 1 else parts[0]


def axis(text: str) -> list[Any] | dict[str, Any]:
    """A grid's values. Any but plain numbers are labelled as typed, as in beta:1,2,sine."""
    parts = re.split(r",(?=[^\W\d])" if text[:1].isalpha() else ",", text)
    values = list(map(literal, parts))
    if all(type(value) in (int, float) for value in values):
        return values
    if len(set(parts)) < len(parts):
        raise ValueError(f"the grid values {text} hold a repeat")
    return dict(zip(parts, values, strict=True))
