# shellcheck shell=bash
# Sourced by the other scripts: where the project is, what it needs, and how it is built.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

is_debian_12() { grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release; }

# .ci/run runs scripts side by side, and apt-get fails if another is at work. This waits its turn.
apt_get=(flock "$root/scripts/common.sh" apt-get -qq)

# require PACKAGE...: on Debian 12, installs those that are missing. Elsewhere names them, and lets the build try.
require() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! is_debian_12; then
    echo "This needs your system's equivalents of these Debian packages: ${missing[*]}" >&2
    return
  fi
  if ((EUID != 0)); then
    have sudo || fail "as root, run: apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, though Debian's own lists may have arrived.
  "${as_root[@]}" "${apt_get[@]}" update >&2 || echo "Going on with the package lists at hand." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    "${apt_get[@]}" install --no-install-recommends --no-remove "${missing[@]}" >&2 </dev/null
}

# unpack FOLDER PACKAGE...: puts the files of these Debian packages in FOLDER, unless they are there, and installs nothing.
unpack() {
  local folder=$1 package
  shift
  [[ -e $folder/requested && $(<"$folder/requested") == "$*" ]] && return
  rm -rf "$folder" && mkdir -p "$folder"
  env -C "$folder" "${apt_get[@]}" download "$@" >&2 || fail "could not fetch $*; try apt-get update"
  for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder" && rm "$package"; done
  echo "$*" >"$folder/requested"
}

# require_build_tools [PACKAGE...]: what every preset needs, and these.
require_build_tools() {
  # Debian's versions of Boost exclude each other, so one that is already there stays.
  [[ -e /usr/include/boost/version.hpp ]] || set -- libboost1.81-dev "$@"
  require cmake ninja-build make clang-19 python3 liburing-dev libspdlog-dev libdw-dev libprotozero-dev libssl-dev \
    libnghttp2-dev liburiparser-dev zlib1g-dev libpq-dev \
    catch2 libcli11-dev nlohmann-json3-dev libsqlite3-dev libasio-dev libbenchmark-dev relacy-dev "$@"
}

# Also the clients that the tests point at the samples, and the servers that they start.
require_test_tools() {
  require_build_tools chromium curl fonts-dejavu-core gdb openssl python3-websocket redis-tools wrk \
    apache2-utils nghttp2-client postgresql-15
  have node || require nodejs
  have go || require golang-go
  require_nginx
  require_promtool
}

require_for_preset() { [[ $1 != *san ]] || require libclang-rt-19-dev llvm-19; }

# Installing Debian's prometheus would also start its server.
require_promtool() {
  have promtool || ! is_debian_12 && return
  unpack "$root/build/promtool" prometheus
  ln -sf usr/bin/promtool "$root/build/promtool/promtool"
}

# Likewise, and that one on port 80.
require_nginx() { have nginx || ! is_debian_12 || unpack "$root/build/nginx" nginx; }

# conda_environment FOLDER PACKAGE...: makes it from conda-forge, unless it was already made from the same list.
conda_environment() {
  local folder=$1
  shift
  [[ -e $folder/requested && $(<"$folder/requested") == "$*" ]] && return
  have micromamba || fail "this needs micromamba, to fetch $1 from conda-forge"
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@" >&2 || fail "could not fetch $*"
  echo "$*" >"$folder/requested"
}

# CMake arguments that compile the libraries' sources, and each suite's, in a few large units.
# shellcheck disable=SC2034  # the scripts that source this use it
joined=(-DPLAIT_QUICK_BUILD=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=24)

# configure PRESET [CMAKE_ARGUMENT...]. Like build, it leaves standard output to whatever runs next.
configure() { cmake -S "$root" --log-level=WARNING --preset "$@" >/dev/null; }

# build FOLDER [TARGET...], where FOLDER is under build/.
build() { cmake --build "$root/build/$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2; }

# stage_tokio_peer FOLDER: a copy to run cargo in, since the lock file depends on where the crates come from.
# On Debian 12 they are Debian's, which its cargo is new enough for.
stage_tokio_peer() {
  mkdir -p "$1/.cargo" && cp -rpT "$root/benchmarks/peers/tokio" "$1" || return
  is_debian_12 || return 0
  require librust-tokio-dev
  printf '%s\n' 'source.crates-io.replace-with = "debian"' 'source.debian.directory = "/usr/share/cargo/registry"' \
    >"$1/.cargo/config.toml"
}
