"""Routes what the user typed to a slash command or an agent, for every front end."""
