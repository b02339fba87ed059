#!/usr/bin/env bash
# isolate.sh ADDRESS: the first process of the sandbox. It cuts the sandbox off from the machine, and then waits.
set -euo pipefail

mount --make-rprivate /

# Kubernetes wants a node address and a default route. Both ends of this link stay in the sandbox, so it leads nowhere.
ip link add eth0 type veth peer name unplugged
for link in lo eth0 unplugged; do ip link set "$link" up; done
ip address add "$1/24" dev eth0
ip route add default dev eth0
echo 1 >/proc/sys/net/ipv4/ip_forward

# The kubelet and containerd write to fixed paths under these.
for folder in /run /var/lib /var/log; do mount -t tmpfs scratch "$folder"; done

# Control groups and most kernel settings belong to the whole machine, so nothing in here may change them.
findmnt --raw --noheadings --output TARGET --submounts /sys/fs/cgroup | xargs -n1 mount -o remount,bind,ro
for settings in fs kernel vm; do mount -o bind,ro "/proc/sys/$settings" "/proc/sys/$settings"; done

# The kubelet does not start unless it reads these values, so an ordinary file stands in for each setting.
pretend() {
  echo "$2" >"/run/${1//\//.}"
  mount --bind "/run/${1//\//.}" "/proc/sys/$1"
}
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend vm/overcommit_memory 1

mount --make-rshared /
echo isolated

# Standard input closes when our parent ends, however it ends. The kernel then kills every process in the sandbox.
read -r || true
