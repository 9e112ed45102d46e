"""The websocket server: connections, the threads that score for them, and admission."""
