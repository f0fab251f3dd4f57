"""Words that several messages share."""


def lua_type_of(value: object) -> str:
    """What a script's author would call a value that came out of Lua."""
    match value:
        case None:
            return "nil"
        case bool():
            return "a boolean"
        case int() | float():
            return "a number"
        case str():
            return "a string"
        case list():
            return "a list"
    return "a table with named fields" if value else "an empty table"
