package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"toolgate/internal/testenv"
	"toolgate/sandbox"
)

var shellRows = map[string]func(box){
	"a server in the background outlives its call": func(b box) {
		b.need("python3")
		b.sh("echo served >page; python3 -m http.server -b 127.0.0.1 8000 &")
		const fetch = `exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /page HTTP/1.0\r\n\r\n' >&3 && tail -n1 <&3`
		testenv.Eventually(b, "the server", func() bool { return b.try(fetch).ExitStatus == 0 })
		b.equal(b.sh(fetch), "served") // it has logged a request by now, and survived that
	},

	"a timeout ends the call's processes and no others": func(b box) {
		b.sh("sleep 900 & setsid sleep 901 &")
		b.awaitSleepers("900 901")
		b.untilTimeout(func(timeout time.Duration) (sandbox.Output, error) {
			const script = `sleep 997 & setsid sleep 998 & (env -i setsid sleep 996 &); trap '' TERM; echo ready; sleep 999`
			return b.Run(b.Context(), sandbox.Command{Script: script, Timeout: timeout})
		})
		b.equal(b.sleepers(), "900 901")
	},

	"cancelling ends the call's processes": func(b box) {
		ctx, cancel := context.WithCancelCause(b.Context())
		defer cancel(nil)
		ended := make(chan error, 1)
		go func() {
			_, err := b.Run(ctx, sandbox.Command{Script: "setsid sleep 998 & sleep 999"})
			ended <- err
		}()
		b.awaitSleepers("998 999")
		left := errors.New("the client left")
		cancel(left)
		if err := <-ended; !errors.Is(err, left) {
			b.Errorf("got %v, want the context's cause", err)
		}
		b.awaitSleepers("")
	},

	"long output keeps its ends and spills the rest": func(b box) {
		out := b.run(sandbox.Command{Script: "seq 100000", MaxOutput: 2000})
		b.contains(out.Text, "1\n2\n3\n", "99999\n100000\n", "all are in "+out.Spill)
		b.sh("seq 100000 | cmp - " + out.Spill)

		mebibytes := b.scaled(500)
		out = b.run(sandbox.Command{Script: fmt.Sprintf("dd if=/dev/zero bs=1M count=%d status=none; echo end", mebibytes), MaxOutput: 2000})
		b.contains(out.Text, fmt.Sprint(mebibytes<<20+4, " bytes"), "end\n")
		b.equal(b.sh("wc -c <"+out.Spill), "8388608")
		if len(out.Text) > 2000 {
			b.Errorf("got %d bytes, over the limit", len(out.Text))
		}
	},

	"endless output is cut off by the timeout": func(b box) {
		out := b.untilTimeout(func(timeout time.Duration) (sandbox.Output, error) {
			return b.Run(b.Context(), sandbox.Command{Script: "echo ready; yes", Timeout: timeout, MaxOutput: 1000})
		})
		if len(out.Text) > 1000 {
			b.Errorf("got %d bytes, over the limit", len(out.Text))
		}
	},

	"output becomes readable text": func(b box) {
		b.equal(b.sh(`printf '\033[1;31mred\033[0m \033]0;title\007ok\r\n10%%\r100%%\n'`), "red ok\n100%")
		b.equal(b.sh(`printf '\342\202'; sleep 0.02; printf '\254 a\377b'; echo ' and error' >&2`), "€ a\ufffdb and error")
		b.equal(b.sh(`x=é; echo ${#x}; echo $x | wc -m`), "1\n2")
		out := b.run(sandbox.Command{Script: "head -c 1900 /dev/urandom", MaxOutput: 2000})
		if !utf8.ValidString(out.Text) || len(out.Text) > 2000 || strings.ContainsAny(out.Text, "\x00\x1b\r") {
			b.Errorf("binary output became %q", out.Text)
		}
	},

	"nothing waits for a person": func(b box) {
		b.need("git")
		b.equal(b.sh(`read -p 'Sure? ' x; echo "[$x]"; [ -t 0 ] || [ -t 1 ] || (: </dev/tty) 2>/dev/null || echo no terminal`), "[]\nno terminal")
		b.contains(b.sh(`git init -q . && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first && git -p log`), "first")
		b.try("seq 500 >file; less file")
	},

	"the folder and exported variables carry over": func(b box) {
		b.sh(`mkdir 'sub dir'; cd 'sub dir'; export A=1 B=$'two\n"lines" $x'; C=3; unset NO_COLOR`)
		const show, shown = `pwd; echo "$A/$B/$C/$NO_COLOR/$CONFIGURED"`, "/workspace/sub dir\n1/two\n\"lines\" $x///it's here"
		b.equal(b.sh(show), shown)
		b.equal(b.Dir(), "/workspace/sub dir")
		for script, status := range map[string]int{"exit 3": 3, "set -e; false; true": 1, "if": 2, "kill -9 $$": 137, "exec true": 0} {
			if out := b.try(script); out.ExitStatus != status {
				b.Errorf("%s: got %+v, want status %d", script, out, status)
			}
			b.equal(b.sh(show), shown)
		}
		b.try("export A=2; exit 1")
		b.sh("trap 'echo mine' EXIT; export D=4")
		b.equal(b.sh("echo $A$D; rmdir ../sub*"), "24")
		b.equal(b.sh("pwd; echo $PWD"), "/workspace\n/workspace")
		b.contains(b.try("true\nno-such-program").Text, "line 2: no-such-program")
	},

	"sh serves where there is no bash": func(b box) {
		b = startWith(b.TB, b.backend, map[string]string{"PATH": "/nowhere"})
		b.equal(b.sh(`echo $0; cd /tmp; export A="it's"`), "/bin/sh")
		if out := b.try("pwd; echo $A; export A=2; exit 3"); out != (sandbox.Output{Text: "/tmp\nit's\n", ExitStatus: 3}) {
			b.Errorf("got %+v", out)
		}
		b.equal(b.sh("echo $A"), "2")
		_, err := b.Python(b.Context(), sandbox.Code{Source: "1"})
		b.fails(err, "not installed")
	},

	"a fresh command has its own input and state": func(b box) {
		b.sh("cd /tmp; export A=1")
		input := strings.Repeat("x", 1<<20)
		out := b.run(sandbox.Command{Script: `wc -c; pwd; echo "[$A]"; export A=2; cd /`, Stdin: []byte(input), Fresh: true})
		b.equal(out.Text, fmt.Sprintf("%d\n/workspace\n[]\n", len(input)))
		b.equal(b.sh("pwd; echo $A"), "/tmp\n1")
	},

	"orphans leave no zombies": func(b box) {
		for range b.scaled(1000) {
			if out := b.try(": &"); out != (sandbox.Output{}) {
				b.Fatalf("got %+v", out)
			}
		}
		testenv.Eventually(b, "only the guest and one shell to be left", func() bool {
			return b.sh("set -- /proc/[0-9]*; echo $#") == "2"
		})
	},

	"many calls run at once": func(b box) {
		var calls sync.WaitGroup
		for n := range 24 {
			calls.Go(func() {
				name := fmt.Sprint("file", n)
				err := b.write(name, name)
				out, runErr := b.Run(b.Context(), sandbox.Command{Script: "cat " + name})
				_, snapshotErr := b.Snapshot(b.Context(), 0)
				if err = errors.Join(err, runErr, snapshotErr); err != nil || out.Text != name {
					b.Errorf("%s gave %+v and %v", name, out, err)
				}
			})
		}
		calls.Wait()
	},

	"a closed sandbox is gone": func(b box) {
		ended := make(chan error, 1)
		go func() {
			_, err := b.Run(b.Context(), sandbox.Command{Script: "sleep 999"})
			ended <- err
		}()
		b.awaitSleepers("999")
		b.must(b.Close())
		<-b.Gone()
		if _, err := b.Snapshot(b.Context(), 0); !errors.Is(err, sandbox.ErrGone) || !errors.Is(<-ended, sandbox.ErrGone) {
			b.Errorf("got %v, want ErrGone from this call and from the one that was running", err)
		}
	},
}
