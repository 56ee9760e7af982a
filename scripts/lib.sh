# shellcheck shell=bash
# Installers shared by the scripts here. Each fills one folder of $TOOLS, once.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
ROOT=$PWD
mkdir -p "${MCPEAK_TOOLS:-.tools}"
TOOLS=$(cd "${MCPEAK_TOOLS:-.tools}" && pwd)

# install_once INSTALLER FOLDER PACKAGE...: start afresh unless exactly these packages are there.
install_once() {
    local installer=$1 folder=$TOOLS/$2
    shift 2
    local stamp=$folder/.installed wanted="$folder $*"
    if [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$wanted" ]; then return; fi
    echo "Installing $*"
    rm -rf "$folder"
    "$installer" "$folder" "$@"
    echo "$wanted" >"$stamp"
}

from_npm() {
    npm install --prefix "$1" --save-exact --no-package-lock --ignore-scripts \
        --no-audit --no-fund --loglevel=error "${@:2}"
}

from_pypi() {
    "$ROOT/.venv/bin/uv" venv --quiet --python "$ROOT/.venv/bin/python" "$1"
    "$ROOT/.venv/bin/uv" pip install --quiet --compile-bytecode --python "$1/bin/python" "${@:2}"
}

from_conda() {
    micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$1" "${@:2}"
}
