"""A correct server on the official Python SDK, with 15 read-only tools of the usual shapes."""

from datetime import date
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("shop", version="1.0.0", log_level="WARNING")
tool = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))

Amount = Annotated[float, Field(ge=0, le=1e6)]
Count = Annotated[int, Field(ge=1, le=50)]


class Product(BaseModel):
    code: str
    title: str
    cents: int


class Line(BaseModel):
    cents: Annotated[int, Field(ge=0, le=100_000)]
    count: Count = 1


PRODUCTS = {f"p{n}": Product(code=f"p{n}", title=f"Tea {n}", cents=100 * n) for n in range(1, 9)}


@tool
def list_products(limit: Count = 10, offset: Annotated[int, Field(ge=0)] = 0) -> list[Product]:
    """Page through the catalogue."""
    return list(PRODUCTS.values())[offset : offset + limit]


@tool
def get_product(code: str) -> Product:
    """Return one product whose code is known."""
    if code not in PRODUCTS:
        raise ToolError("There is no such product. Use list_products to find a code.")
    return PRODUCTS[code]


@tool
def search_products(query: str, exact: bool = False) -> list[str]:
    """Find codes by words in a title."""
    return [p.code for p in PRODUCTS.values() if (p.title == query if exact else query in p.title)]


@tool
def basket_total(lines: Annotated[list[Line], Field(max_length=100)]) -> int:
    """Add up a basket, in cents."""
    return sum(line.cents * line.count for line in lines)


@tool
def add_tax(net: Amount, rate: Annotated[float, Field(ge=0, le=1)] = 0.2) -> float:
    """Work out a gross price from a net one."""
    return round(net * (1 + rate), 2)


@tool
def split_bill(total: Amount, people: Count) -> float:
    """Say what each guest pays."""
    return round(total / people, 2)


@tool
def convert_weight(value: Amount, unit: Literal["g", "kg", "lb"]) -> float:
    """Give a weight in grams."""
    return value * {"g": 1, "kg": 1000, "lb": 453.59}[unit]


@tool
def days_between(start: date, end: date) -> int:
    """Count the nights of a stay."""
    return (end - start).days


@tool
def weekday(day: date) -> str:
    """Name the day of the week for a date."""
    return day.strftime("%A")


@tool
def count_words(text: str) -> int:
    """Count the words in a review."""
    return len(text.split())


@tool
def initials(name: Annotated[str, Field(max_length=100)]) -> str:
    """Shorten a customer's name to its first letters."""
    return "".join(word[0] for word in name.split())


@tool
def is_postcode(code: Annotated[str, Field(pattern=r"^[0-9]{5}$")]) -> bool:
    """Say whether we deliver to an area."""
    return code < "50000"


@tool
def distinct_tags(tags: Annotated[list[str], Field(max_length=50)]) -> int:
    """Count how many different labels a list has."""
    return len(set(tags))


@tool
def shipping_cents(grams: Annotated[int, Field(ge=1, le=30_000)], fast: bool | None = None) -> int:
    """Quote postage for a parcel."""
    return (900 if fast else 400) + grams // 100


@tool
def opening_hours() -> str:
    """Say when the shop is open."""
    return "Monday to Friday, 9 to 17."


server.run()
