package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// forbidden holds the programs that no preset allows, by what they do.
var forbidden = []struct {
	does     string
	programs []string
}{
	{"raises privileges", strings.Fields("sudo sudoedit su doas pkexec runuser setpriv setcap")},
	{"changes disks or file systems", strings.Fields("mkfs mke2fs mkdosfs mkswap fdisk sfdisk cfdisk gdisk sgdisk parted wipefs blkdiscard losetup swapon swapoff mount umount")},
	{"stops the machine", strings.Fields("shutdown reboot halt poweroff telinit kexec")},
	{"reaches for another container or namespace", strings.Fields("docker docker-compose dockerd podman nerdctl ctr crictl runc nsenter unshare chroot pivot_root")},
	{"changes the kernel or its firewall", strings.Fields("insmod rmmod modprobe iptables ip6tables nft ufw")},
	{"changes user accounts", strings.Fields("useradd userdel usermod adduser deluser groupadd groupdel passwd chpasswd visudo")},
}

var (
	strictlyForbidden = setOf("curl wget nc ncat netcat socat chmod chown chgrp dd systemctl service crontab at batch eval exec")
	powerVerbs        = setOf("reboot poweroff halt kexec 0 6")
	setID             = regexp.MustCompile(`^0*[2-7][0-7]{3}$|(^|,)[ugoa]*([-+=][rwxXt]*)*[+=][rwxXt]*s[rwxXst]*(,|$)`)
)

// preset applies the rules of standard or strict, the ones that allow_commands can lift.
func (s *shell) preset(c command) Verdict {
	if verdict := program(c); verdict.Decision != Allow {
		return verdict
	}
	if s.policy.strict && strictlyForbidden[c.name] {
		return deny("the strict policy does not allow %s", c.name)
	}
	mode, _ := c.value("-m", "--mode")
	switch {
	case c.name == "history" && c.has("cd"):
		return deny("clearing the history hides what was done")
	case c.name == "chmod" && setID.MatchString(first(c.operands())), c.name == "install" && setID.MatchString(mode):
		return deny("a setuid or setgid bit raises privileges")
	case (c.name == "systemctl" || c.name == "init") && powerVerbs[first(c.operands())]:
		return deny("this stops the machine")
	case c.name == "sysctl" && (c.has("w", "--write") || strings.Contains(first(c.operands()), "=")):
		return deny("this changes the kernel's settings")
	}
	return s.damage(c)
}

func program(c command) Verdict {
	name := c.name
	switch {
	case name == "mount" && len(c.operands()) == 0 && !c.has("a", "--all"): // only lists
		return allowed
	case strings.HasPrefix(name, "mkfs."):
		name = "mkfs"
	}
	spelled := isGlob(name) && strings.Trim(name, "*?") != ""
	matches := func(program string) bool {
		if spelled {
			matched, _ := path.Match(name, program)
			return matched
		}
		return name == program
	}
	for _, group := range forbidden {
		if i := slices.IndexFunc(group.programs, matches); i >= 0 {
			return deny("%s %s", group.programs[i], group.does)
		}
	}
	return allowed
}
