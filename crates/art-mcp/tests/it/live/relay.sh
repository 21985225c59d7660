# What the suite starts as its client. It hands its input to the test, in the folder $1, and ends as that says.
printf '%s\n%s' "$2" "$MCP_CONFORMANCE_CONTEXT" > "$1/draft" && mv "$1/draft" "$1/input"
until [ -s "$1/status" ] || [ ! -d "$1" ]; do sleep 0.05; done
exit "$(cat "$1/status")"
