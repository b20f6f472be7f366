package sandboxtest

import (
	"strings"
	"time"

	"toolgate/sandbox"
)

var pythonRows = map[string]func(box){
	"Python keeps its variables and shows the last value": func(b box) {
		b.equal(b.py("x = 20\nprint('first')\nx + 1"), "first\n21")
		b.equal(b.py("None"), "")
		for _, c := range [][2]string{
			{"import sys; sys.exit(4)", "SystemExit: 4"},
			{"exit()", "SystemExit"},
			{"input('name? ')", "EOFError"},
			{"y = (", "SyntaxError"},
			{"def f():\n  1 / 0\nf()", "1 / 0"},
		} {
			source, words := c[0], c[1]
			out := b.tryPython(source)
			if out.ExitStatus != 1 || out.Reset || !strings.Contains(out.Text, words) || strings.Contains(out.Text, "<kernel>") {
				b.Errorf("%s: got %+v, want an error with %q", source, out, words)
			}
			b.equal(b.py("x"), "20")
		}
	},

	"Python runs coroutines, workers and programs": func(b box) {
		b.equal(b.py("import asyncio\nasync def f(): return 1\nasyncio.run(f())"), "1")
		b.equal(b.py("await f() + 1"), "2")
		b.equal(b.py("import multiprocessing\ndef square(n): return n * n\nwith multiprocessing.Pool(2) as p: r = p.map(square, [2, 3])\nr"), "[4, 9]")
		b.equal(b.py("import subprocess\nprint('a')\nsubprocess.run(['echo', 'b']).returncode"), "a\nb\n0")
		b.equal(b.py("import os\npid = os.fork()\nif pid: os.waitpid(pid, 0)"), "")
		b.equal(b.py("os.getcwd(), os.environ['CONFIGURED']"), `('/workspace', "it's here")`)
	},

	"Python finds what was installed after it started": func(b box) {
		site := b.py("import site; print(site.getusersitepackages())")
		b.sh("mkdir -p " + site + " && echo 'x = 1' >" + site + "/late.py")
		b.equal(b.py("import late; late.x"), "1")
	},

	"outputs is there for a program that names it": func(b box) {
		b.equal(b.sh("ls -A"), "")
		b.sh("mkdir outputs && rmdir outputs")
		b.equal(b.py("open('outputs/a', 'w').write('x')"), "1")
		b.sh("rm -r /workspace/out*s")
		b.sh("echo x >/workspace/outputs/b")
	},

	"outputs is there for an uploaded script that names it": func(b box) {
		for name, script := range map[string]string{
			"uploads/report.py": "import helper", "uploads/helper.py": "open('outputs/a', 'w').write('x')",
			"run": "#!/bin/sh\necho x >outputs/a", "own.sh": "mkdir outputs && echo x >outputs/a", "notes": "See outputs/a.",
		} {
			b.must(b.WriteFile(b.Context(), sandbox.Path{Name: name}, strings.NewReader(script), int64(len(script))))
		}
		b.equal(b.sh("cat ./notes >/dev/null; chmod +x r*n; ls | xargs"), "notes own.sh run uploads")
		b.py("import sys; sys.path.append('uploads'); import report")
		for _, command := range []string{"python3 /workspace/uploads/report.py", "./run", "sh own.sh"} {
			b.sh("rm -r out*s")
			b.sh(command)
		}
	},

	"preloading shows in nothing that code can ask": func(b box) {
		b.need("python3")
		b.must(b.Preload(b.Context(), []string{"absent.module", "decimal", "statistics"}))
		preloaded := b.sh("for p in /proc/[0-9]*; do [ $(<$p/comm) = python3 ] && echo ${p#/proc/}; done; true")
		b.sh("echo 'mean = 7' >statistics.py")
		b.equal(b.py("import os; os.getpid()"), preloaded)
		b.equal(b.py("import sys; {'decimal', 'statistics'} & {*sys.modules, *dir()}, os.nice(0) == os.getpriority(0, 1), len(os.listdir('/proc/self/task'))"), "(set(), True, 1)")
		b.equal(b.py("import decimal, statistics; decimal.Decimal(1) / 4, statistics.mean"), "(Decimal('0.25'), 7)")
	},

	"a timeout interrupts Python and ends what that call started": func(b box) {
		b.py("import subprocess, time\nx = 1\nearlier = subprocess.Popen(['sleep', '900'])")
		out := b.untilTimeout(func(timeout time.Duration) (sandbox.Output, error) {
			const source = "p = subprocess.Popen(['sleep', '999'], start_new_session=True)\nprint('ready')\ntime.sleep(999)"
			return b.Python(b.Context(), sandbox.Code{Source: source, Timeout: timeout})
		})
		b.equal(b.sleepers(), "900")
		if next := b.tryPython("x"); (next.Text == "1\n") == out.Reset {
			b.Errorf("after %+v, the variable gave %+v", out, next)
		}
	},

	"Python that cannot be interrupted or that crashes is replaced": func(b box) {
		b.py("import signal, time")
		out := b.untilTimeout(func(timeout time.Duration) (sandbox.Output, error) {
			const source = "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nprint('ready')\ntime.sleep(999)"
			return b.Python(b.Context(), sandbox.Code{Source: source, Timeout: timeout})
		})
		crash := b.tryPython("import os\nprint('last words')\nos._exit(7)")
		if !out.Reset || !crash.Reset || crash.ExitStatus != 7 || crash.Text != "last words\n" {
			b.Errorf("got %+v and then %+v", out, crash)
		}
		if out := b.tryPython("1"); out != (sandbox.Output{Text: "1\n"}) {
			b.Errorf("got %+v from the next interpreter", out)
		}
	},
}
