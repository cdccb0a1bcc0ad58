"""An MCP server for the reception tutorial."""

from itertools import count

from mcp.server.mcpserver import MCPServer

server = MCPServer("front desk", log_level="WARNING")
badges = count(1)


@server.tool()
def sign_in(visitor: str, team: str, party: int) -> dict[str, int | str]:
    """Signs a visitor in, and gives their badge."""
    return {"number": next(badges), "room": "the lounge" if party > 2 else f"the {team} office"}


@server.tool()
def opening_hours() -> str:
    """When the office opens and closes."""
    return "Open from 9 in the morning until 5 in the afternoon, Monday to Friday."


if __name__ == "__main__":
    server.run()
