"""The products that Braid is compared with. `bench/peers.sh` installs them."""
