#!/bin/sh
# Brings fleet.zarr up to date with readings/, both beside this file, and prints the new events.
# cron mails whatever is printed, so a quiet night sends nothing.
set -eu
cd "$(dirname "$0")"

# Status 1 means that some files or series failed, as the run has said, and the rest are stored.
sweepengine run readings --store fleet.zarr --quiet || [ $? -eq 1 ]
sweepengine events fleet.zarr --new --format csv
