package sandboxtest

import (
	"archive/tar"
	"bytes"
	"testing/fstest"

	"toolgate/sandbox"
)

var skillRows = map[string]func(box){
	"skills are read-only, and tampering does not last": func(b box) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		b.must(w.AddFS(fstest.MapFS{"SKILL.md": {Data: []byte("manual\n")}, "run": {Data: []byte("#!/bin/sh\necho ran\n"), Mode: 0o755}}))
		b.must(w.Close())
		const manual = sandbox.Skills + "/SKILL.md"

		b.must(b.ProvideSkills(b.Context(), "1", archive.Bytes()))
		b.equal(b.read(manual, sandbox.Range{}).Text, "manual\n")
		b.equal(b.sh(sandbox.Skills+"/run; ls -A"), "ran")
		b.fails(b.write(manual, "x"), "outside the workspace")
		for _, script := range []string{"echo x >>" + manual, "rm -f " + manual, "touch " + sandbox.Skills + "/new"} {
			b.contains(b.try(script).Text, "Permission denied")
		}

		b.sh("chmod -R u+w " + sandbox.Skills + " && echo changed >" + manual + " && touch " + sandbox.Skills + "/new")
		b.must(b.ProvideSkills(b.Context(), "1", archive.Bytes()))
		// Under gVisor, a recent ls cannot stat a path that it is given.
		b.equal(b.sh("cat "+manual+"; cd "+sandbox.Skills+"; ls"), "manual\nSKILL.md\nrun")
	},
}
