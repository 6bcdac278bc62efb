#!/usr/bin/env bash
# Rebuilds the playground's CodeMirror bundle and its licence file. Needs Node.js and npm.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
vendor=$here/../../service/tilewright/api/playground/static/vendor
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp "$here/package.json" "$here/entry.js" "$scratch"
cd "$scratch"
npm install --silent --no-package-lock --ignore-scripts
npx esbuild entry.js --bundle --minify --format=esm --outfile="$vendor/codemirror.js" \
  --banner:js='// CodeMirror 6, built by tools/codemirror/build.sh. See codemirror.LICENSE.txt.'

for package in $(npm ls --omit=dev --all --parseable | tail -n +2 | sort); do
  node -p "const it = require('$package/package.json'); '== ' + it.name + ' ' + it.version + '\n'"
  cat "$package"/LICENSE*
  echo
done > "$vendor/codemirror.LICENSE.txt"
