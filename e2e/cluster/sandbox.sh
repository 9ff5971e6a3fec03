# This is process 1 of the sandbox's namespaces. It prepares them, and then runs its arguments. Every mount is private to them.
set -eu
[ $$ = 1 ]
"$E2E_BUSYBOX" hostname node
mount --no-mtab -t tmpfs tmpfs /run # This comes first, since mount keeps notes there.
mount -t proc proc /proc

# The machine's root is read-only, and all that a node writes goes to the sandbox's folder.
cd "$E2E_SANDBOX"
mkdir lib log tmp
echo '127.0.0.1 localhost node' >hosts
mount --bind . "$E2E_SANDBOX"
mount --bind lib /var/lib
mount --bind log /var/log
mount --bind hosts /etc/hosts
mount --bind /dev/null /dev/kmsg
[ ! -d /lib/modules ] || mount -t tmpfs -o ro tmpfs /lib/modules
mount -o remount,bind,ro /
cd "$OLDPWD"

# In a cgroup namespace, a new mount of a hierarchy shows only the sandbox's own subtree.
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
for controllers in $(cut -d: -f2 /proc/self/cgroup); do
  folder=/sys/fs/cgroup/${controllers#name=}
  mkdir "$folder"
  case $controllers in name=*) controllers=none,$controllers ;; esac
  mount -t cgroup -o "$controllers" cgroup "$folder"
done

# Only the network's settings belong to the namespaces. A kubelet insists on values for six others, so it is shown plain files.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Volumes need shared mounts. All were made private first, so nothing propagates to the machine.
mount --make-rshared /

# Loopback is the only interface, so there is no way out.
"$E2E_BUSYBOX" ip link set lo up
"$E2E_BUSYBOX" ip address add "$E2E_NODE_IP/32" dev lo

# The shell stays, since process 1 must reap orphans. When it ends, the kernel kills all else in here.
TMPDIR=$E2E_SANDBOX/tmp "$@"
exit
