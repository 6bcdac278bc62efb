#!/usr/bin/env bash
# Builds the image with buildah, starts it and posts the demo and a model. Needs root, buildah,
# debootstrap and curl, but no Docker daemon and no registry: the base is bootstrapped from Debian.
set -euo pipefail
cd "$(dirname "$0")/.."

export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker  # The OCI format has no health check.
most_bytes=1200000000
scratch=$(mktemp -d)
server=

buildah() {
  command buildah --root "$scratch/images" --runroot "$scratch/run" --storage-driver vfs "$@"
}

clean_up() {
  if [ -n "$server" ]; then kill "$server" || true; fi
  wait
  rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT

make_base() {
  debootstrap --variant=minbase bookworm "$scratch/base" >/dev/null
  rm -rf "$scratch"/base/var/cache/apt/archives/*.deb "$scratch"/base/usr/share/{doc,locale,man}/*
  # Behind a proxy that re-signs TLS, the build has to trust what this machine trusts.
  if [ -d /usr/local/share/ca-certificates ]; then
    cp -r /usr/local/share/ca-certificates "$scratch/base/usr/local/share/"
  fi
  local container
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$scratch/base" /
  buildah commit --quiet --rm "$container" base
}

check_size() {
  local size
  size=$(buildah images --format '{{.Size}}' tilewright)
  echo "The image takes $size."
  [ "$(numfmt --from=si "${size//[ B]/}")" -le "$most_bytes" ]
}

export_model() {
  local export='tilewright export model.onnx -p batch=1 -o classify --shared'
  buildah run "$container" -- sh -c "cd /tmp && python - && $export >&2 && cat model.onnx" \
    <examples/make_model.py >"$scratch/model.onnx"
}

start_server() {
  # The shell reports its process id, which tini takes over, as in the entry point.
  buildah run --env TILEWRIGHT_API_KEYS="$key" "$container" -- \
    sh -c 'echo "$$ $(id -u)"; exec tini -s -- tilewright serve --port 0' >"$scratch/log" 2>&1 &
  runner=$!
  until grep -qs '"server ready"' "$scratch/log"; do
    kill -0 "$runner" || { cat "$scratch/log"; exit 1; }
    sleep 1
  done
  read -r server user < <(grep -E '^[0-9]+ [0-9]+$' "$scratch/log")
  url=$(sed -n 's/.*"url": "\([^"]*\)".*/\1/p' "$scratch/log")
}

post() {
  curl --silent --show-error --header "Authorization: Bearer $key" "$@" "$url/v1/compile" \
    >"$scratch/result"
  grep -o '"verification":{"status":"passed"[^}]*}' "$scratch/result" || { cat "$scratch/result"; exit 1; }
}

post_matmul() {
  post -F ir=@examples/kernels/matmul.mlir -F 'params={"M": 24, "K": 64, "N": 192}' "$@"
}

make_base
buildah build --pull-never --build-arg BASE=localhost/base --tag tilewright \
  --file docker/Dockerfile --ignorefile docker/Dockerfile.dockerignore .
check_size
container=$(buildah from --pull-never tilewright)
export_model

key=$(head -c 18 /dev/urandom | base64)
start_server
[ "$user" != 0 ]
curl --silent --show-error --fail "$url/healthz"
echo
post_matmul -F strategy=register-tile
post_matmul -F 'strategy=steps: [{tile: {sizes: [12], loop: parallel}}]' -F threads=2
post -F "ir=@$scratch/model.onnx" -F 'params={"batch": 1}'

kill "$server"
server=
wait "$runner"
echo "The image runs as user $user, verifies the demo and a model, and stops cleanly."
