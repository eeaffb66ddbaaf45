#!/bin/sh
# Build each benchmark's environment, as its template pins it, in the folder $1. Needs uv.
set -eu
for template in gaia2 terminal-bench swe-bench-pro; do
    uv venv --quiet --allow-existing --python 3.12 "$1/$template"
    uv pip install --quiet --compile-bytecode --python "$1/$template" \
        -r "$(dirname "$0")/../../templates/$template/requirements.txt"
done

uv venv --quiet --allow-existing --python 3.12 "$1/inspect"
uv pip install --quiet --compile-bytecode --python "$1/inspect" inspect-ai==0.3.298 openai

# Needs npm. The optional packages hold browsers and other providers' SDKs.
npm install --silent --prefix "$1/promptfoo" --omit=optional --ignore-scripts promptfoo@0.120.27
# promptfoo does not start without its database. Built against Node's own headers, that needs a
# C++ compiler and no download.
node_home=$(node -p 'path.resolve(process.execPath, "../..")')
CFLAGS=-O0 CXXFLAGS=-O0 npm_config_build_from_source=true npm_config_nodedir="$node_home" \
    npm rebuild --silent --prefix "$1/promptfoo" better-sqlite3
