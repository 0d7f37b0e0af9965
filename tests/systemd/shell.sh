# The guest has no network, so commands come over its second serial port, one on each line, in
# base64. Each answer is a line too: the exit code, and the output in base64.
exec <>/dev/ttyS1 >&0
stty raw -echo
echo ready
while read -r command; do
    timeout 230 sh -ec "$(echo "$command" | base64 -d)" </dev/null >/run/output 2>&1
    echo "$? $(base64 -w0 /run/output)"
done
