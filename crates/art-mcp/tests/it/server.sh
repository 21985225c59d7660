# A synthetic stdio server of an older revision, with a banner, a noisy standard error and a paged tool list.
# PROBE says how it takes server/discover. It leaves notes for the tests in its working directory.
# If there is a file named `script` there, that answers each call.

echo "$$" >> started
echo "server ready"
yes starting | head -n 20000 >&2

reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { reply "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' "$1"; }

while read -r line; do
    case $line in *'"id":'*) ;; *) continue ;; esac
    id=${line#*\"id\":}
    id=${id%%[,\}]*}
    case $line in *tools/call*) if [ -f script ]; then . ./script; continue; fi ;; esac
    case $line in
    *server/discover*)
        case $PROBE in
        crash) exit 1 ;;
        silence) : > probed ;;
        *) reply '"error":{"code":-32601,"message":"method not found"}' ;;
        esac ;;
    *'"initialize"'*)
        reply '"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"cursor":"2"'*) reply "\"result\":{\"tools\":[$(tool die),$(tool hang),$(tool ignore),$(tool flood)]}" ;;
    *tools/list*) reply "\"result\":{\"tools\":[$(tool process.id),$(tool env),$(tool linger)],\"nextCursor\":\"2\"}" ;;
    *'"name":"process.id"'*) say "$$" ;;
    *'"name":"env"'*) say "$(env | cut -d = -f 1 | tr '\n' ' ')" ;;
    *'"name":"die"'*) echo "out of luck with $TOKEN" >&2; exit 7 ;;
    *'"name":"hang"'*) : > called; sleep 600 ;;
    *'"name":"ignore"'*) : > called ;;
    *'"name":"flood"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[],"x":"' "$id"; head -c 17000000 /dev/zero | tr '\0' x; echo '"}}' ;;
    *'"name":"linger"'*) sleep 600 & say "$!" ;;
    esac
done
: > input-closed
