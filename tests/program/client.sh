# shellcheck shell=sh disable=SC2154

# post URL BODY
post() {
  printed=$(POST_URL=$1 POST_BODY=$2 "$client" --exact program::client::post --ignored --nocapture </dev/null) || return
  printf '%s\n' "$printed" | sed -n 's/^reply //p'
}

# chat MESSAGES [MODEL]
chat() {
  post "$SCRIPTED_BASE_URL/chat/completions" "{\"model\": \"${2:-model}\", \"messages\": [$1]}"
}

# ask TEXT [MODEL]
ask() {
  chat "{\"role\": \"user\", \"content\": \"$1\"}" "${2:-}"
}

# field NAME JSON
field() {
  printf '%s\n' "$2" | sed -n "s/.*\"$1\": *\"\([^\"]*\)\".*/\1/p"
}

# fetch URL [BODY]: prints the status, where a redirect leads and the body
fetch() {
  printed=$(FETCH_URL=$1 FETCH_BODY=${2:-} "$client" --exact program::client::fetch --ignored --nocapture </dev/null)
  printf '%s\n' "$printed" | sed -n 's/^reply //p'
}
