# shellcheck shell=bash
# Finds or installs the tools that ./dev runs. Each `need_` function takes what is on PATH if it will do.

TOOLS=$PWD/.tools
WASM=wasm32-unknown-unknown
RUST_VERSION=1.96.0
TRUNK_VERSION=0.21.14
PATH=$TOOLS/bin:$TOOLS/rust/bin:$TOOLS/node/bin:$PATH

say() { printf '==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }

die() {
  say "$*"
  exit 1
}

step() {
  say "${*#"$PWD"/}"
  "$@"
}

# within SECONDS COMMAND...: a download can hang behind a firewall, and macOS has no `timeout`.
within() {
  local left=$1 pid
  shift
  "$@" &
  pid=$!
  while kill -0 "$pid" 2>/dev/null; do
    if [ $((left -= 1)) -lt 0 ]; then
      say "Giving up on $1: it took too long"
      kill "$pid" 2>/dev/null
      return 1
    fi
    sleep 1
  done
  wait "$pid"
}

version_of() { "$1" --version 2>/dev/null | grep -Eo '[0-9]+(\.[0-9]+)*' | head -n 1; }

# at_least PROGRAM VERSION
at_least() {
  [ "$(printf '%s\n' "$2" "$(version_of "$1")" | sort -t. -k1,1n -k2,2n -k3,3n | head -n 1)" = "$2" ]
}

need_micromamba() {
  have micromamba && return
  local platform
  case $(uname -sm) in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    "Darwin x86_64") platform=osx-64 ;;
    "Darwin arm64") platform=osx-arm64 ;;
    *) return 1 ;;
  esac
  say "Downloading micromamba into .tools"
  curl --fail --silent --show-error --location --connect-timeout 10 --max-time 120 --create-dirs \
    --output "$TOOLS/micromamba.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" &&
    mkdir -p "$TOOLS/bin" && chmod +x "$TOOLS/micromamba.part" && mv "$TOOLS/micromamba.part" "$TOOLS/bin/micromamba"
}

# from_conda FOLDER PACKAGE...
from_conda() {
  local folder=$1
  shift
  need_micromamba || return
  say "Installing $* from conda-forge into .tools/$folder"
  rm -rf "${TOOLS:?}/$folder"
  micromamba create --yes --quiet --root-prefix "$TOOLS/conda" --prefix "$TOOLS/$folder" \
    --override-channels --channel conda-forge "$@" && hash -r
}

# expose FOLDER PROGRAM: puts one program on PATH without the libraries' programs that came with it.
expose() { mkdir -p "$TOOLS/bin" && ln -sf "../$1/$2" "$TOOLS/bin/" && hash -r; }

from_cargo() {
  say "Compiling $1 into .tools; this takes minutes, once"
  cargo install --quiet --debug --force --root "$TOOLS" "$@" && hash -r
}

from_rustup() { have rustup && say "Trying rustup $*" && within 45 rustup "$@"; }

rust_from_conda() {
  from_conda rust "rust=$RUST_VERSION" "rust-std-$WASM=$RUST_VERSION" ||
    die "Install Rust 1.95 or later with clippy, rustfmt and the $WASM target, then run this again."
}

need_rust() { at_least rustc 1.95 || rust_from_conda; }

has_wasm_target() { [ -d "$(rustc --print target-libdir --target "$WASM" 2>/dev/null)" ]; }

need_wasm_target() {
  need_rust
  has_wasm_target || { from_rustup target add "$WASM" && has_wasm_target; } || rust_from_conda
}

has_rust_linters() { { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1; }

need_rust_linters() {
  has_rust_linters || { from_rustup component add clippy rustfmt && has_rust_linters; } || rust_from_conda
}

need_node() {
  { at_least node 20 && have npm; } || from_conda node nodejs=22 ||
    die "Install Node.js 20 or later, then run this again."
}

# need_packages FOLDER: the npm packages of its lock file.
need_packages() {
  need_node
  cmp -s "$1/package-lock.json" "$1/node_modules/.installed" && return
  step npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund
  cp "$1/package-lock.json" "$1/node_modules/.installed"
}

need_trunk() {
  at_least trunk "$TRUNK_VERSION" ||
    { from_conda trunk "trunk=$TRUNK_VERSION" && expose trunk bin/trunk; } ||
    from_cargo trunk --locked --version "$TRUNK_VERSION"
}

need_wasm_opt() {
  at_least wasm-opt 121 ||
    { from_conda binaryen 'binaryen>=121' && expose binaryen bin/wasm-opt; } ||
    die "Install Binaryen 121 or later, for its wasm-opt, then run this again."
}

# The program and the crate must be of exactly one version.
need_wasm_bindgen() {
  local version
  version=$(grep -A1 '^name = "wasm-bindgen"$' Cargo.lock | sed -n 's/^version = "\(.*\)"/\1/p')
  [ "$(version_of wasm-bindgen)" = "$version" ] || from_cargo wasm-bindgen-cli --version "$version" --bin wasm-bindgen
}

need_page_tools() {
  need_wasm_target
  need_trunk
  need_wasm_opt
  need_wasm_bindgen
  need_packages www/build
}

# need_python_packages FOLDER REQUIREMENT...: a virtual environment with them, in Python $LEAST_PYTHON or later.
need_python_packages() {
  local venv=$TOOLS/$1 python=python3
  shift
  [ "$(cat "$venv/.installed" 2>/dev/null)" = "$*" ] && return
  # Debian's Python comes without the module that a virtual environment needs.
  if ! { at_least python3 "${LEAST_PYTHON:-3.11}" && python3 -c 'import ensurepip' 2>/dev/null; }; then
    python=$TOOLS/python/bin/python
    [ -x "$python" ] || from_conda python python=3.12 || die "Install Python ${LEAST_PYTHON:-3.11} or later, then run this again."
  fi
  say "Installing $* into ${venv#"$PWD"/}"
  "$python" -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet "$@"
  echo "$*" >"$venv/.installed"
}

# find_program VARIABLE CANDIDATE...: exports the path of the first that runs, unless the variable is set.
find_program() {
  local variable=$1 candidate
  shift
  [ -n "${!variable:-}" ] && return
  for candidate in "$@"; do
    if "$candidate" --version >/dev/null 2>&1; then
      export "$variable=$(command -v "$candidate")"
      return
    fi
  done
  return 1
}

playwright_chromium() {
  (cd tests && PLAYWRIGHT_BROWSERS_PATH=$TOOLS/browsers node -p 'require("@playwright/test").chromium.executablePath()')
}

find_chromium() {
  find_program CHROMIUM chromium chromium-browser google-chrome google-chrome-stable \
    "/Applications/Chromium.app/Contents/MacOS/Chromium" \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" "$(playwright_chromium)"
}

# Only for root, as in a container: this script never asks for a password.
from_apt() {
  [ "$(id -u)" = 0 ] && have apt-get && say "Installing $1 with apt" && apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$1" >/dev/null
}

chromium_from_playwright() {
  say "Downloading Chromium into .tools/browsers"
  PLAYWRIGHT_BROWSERS_PATH=$TOOLS/browsers within 300 tests/node_modules/.bin/playwright install --no-shell chromium
}

need_chromium() {
  find_chromium || { from_apt chromium && find_chromium; } || { chromium_from_playwright && find_chromium; } ||
    die "Install Chromium or Chrome (Debian: sudo apt install chromium; macOS: brew install --cask google-chrome)," \
      "or set CHROMIUM to its executable."
}

find_installed_firefox() {
  find_program FIREFOX firefox firefox-esr /Applications/Firefox.app/Contents/MacOS/firefox "$TOOLS/firefox/bin/firefox"
}

find_firefox() {
  find_installed_firefox || { from_apt firefox-esr && find_installed_firefox; } ||
    { from_conda firefox firefox && find_installed_firefox; }
}
