# shellcheck shell=sh
# Sourced by the tests that are shell scripts.

timeout_s=240

# Usage: check DESCRIPTION COMMAND. Exits with COMMAND's output if it fails or times out.
# COMMAND runs in a new shell and process group, so it sees only exported variables.
check() {
    status=0
    timeout --signal KILL "$timeout_s" sh -ec "$2" </dev/null >check.log 2>&1 || status=$?
    case $status in
    0) echo "ok: $1" && return ;;
    137) cause="timeout after $timeout_s s" ;;
    *) cause="status $status" ;;
    esac
    cat check.log
    echo "FAILED: $1 ($cause)"
    exit 1
}
