package session

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/testenv"
	"toolgate/internal/workspace"
)

func attaching(name, contents string) chat.Message {
	file := map[string]string{"filename": name, "file_data": "data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte(contents))}
	return must(chat.ParseMessage(must(json.Marshal(map[string]any{"role": "user", "content": []any{map[string]any{"type": "file", "file": file}}}))))
}

func TestUploadsLandOnceUnderSafeNames(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s := w.replica()
		c := w.client().with(attaching("../../a b.csv", "one"), attaching(`C:\a b.csv`, "two"), attaching("r.pdf", "%PDF-1"))
		r := c.send(s)
		before := r.Thread().Splice(sameModel)
		has(t, sketch(before), "uploads/a_b-2.csv (3 bytes)", true)
		has(t, string(before[0].Raw), "file_data", false)
		has(t, string(before[2].Raw), "file_data", true)
		same(t, "landed", r.bash("grep -r '' uploads | sort; rm uploads/r.pdf"), "uploads/a_b-2.csv:two uploads/a_b.csv:one uploads/r.pdf:%PDF-1")
		has(t, w.stored(), "file_data", false)

		r = r.answer("a").with(attaching("new", "three")).send(s)
		for i, item := range before {
			same(t, "rewritten again", string(r.Thread().Splice(sameModel)[i].Raw), string(item.Raw))
		}
		same(t, "the next turn", r.bash("ls uploads"), "a_b-2.csv a_b.csv new")

		c.Uploads = false
		same(t, "without workspace tools", string(c.send(s).Thread().Splice(sameModel)[0].Raw), string(c.Messages[0].Raw))
	})
}

func TestSafeNames(t *testing.T) {
	for name, want := range map[string]string{
		"": "file", "..": "file", "a/": "file", ".bashrc": "bashrc", "-rf": "rf", "données.csv": "données.csv",
		"$(x);\n`y`.sh": "__x____y_.sh", strings.Repeat("é", 99) + ".txt": strings.Repeat("é", 58) + ".txt",
	} {
		same(t, name, SafeName(name), want)
	}
}

func TestLinksAreSignedExpireAndWorkAnywhere(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, other := w.replica(), w.replica()
		r := w.client().with(attaching("sent.png", "png")).send(s)
		r.bash(`mkdir outputs .git; echo 1 | tee 'outputs/a (1)+%.html' outputs/gone plot.PNG .git/x.png notes.txt; ln -s /etc/passwd outputs/link`)
		r.bash(`rm outputs/gone`)
		outputs := r.Outputs(t.Context())
		if len(outputs) != 2 || outputs[0].Image || !outputs[1].Image || strings.ContainsAny(outputs[0].Link, " ()") {
			t.Fatalf("outputs: %+v", outputs)
		}
		next := r.answer("a").ask(s, "more")
		next.bash(`rm -r outputs`)
		same(t, "the next turn's outputs", len(next.Outputs(t.Context())), 0)

		link := must(url.Parse(outputs[0].Link)).Path
		same(t, "body", readAll(must(other.OpenLink(t.Context(), link))), "1\n")

		token, _, _ := strings.Cut(strings.TrimPrefix(link, LinkPrefix), "/")
		fields := strings.Split(token, ".")
		for _, forged := range []string{
			LinkPrefix, LinkPrefix + token + "/notes.txt", strings.Replace(link, "."+fields[1]+".", ".c2.", 1),
			strings.Replace(link, fields[2], "zzzzzzz", 1), strings.Replace(link, fields[3], "", 1),
		} {
			_, err := other.OpenLink(t.Context(), forged)
			same(t, forged, err, ErrNoFile)
		}
		w.pass(testTTL + time.Minute)
		_, err := other.OpenLink(t.Context(), link)
		same(t, "an expired link", err, ErrNoFile)
	})
}

func TestRoutesChangeFilesBetweenTurns(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, other, ctx := w.replica(), w.replica(), t.Context()
		c, id := w.client().turn(s, "q", "echo 1 > f")
		same(t, "put", must(other.PutFile(ctx, c.Caller, id, "dir/g", strings.NewReader("2"), 1)).Size, 1)
		for _, who := range []string{"the next turn", "its regenerate"} {
			r := c.ask(other, "more")
			same(t, who, r.bash("cat f dir/g; rm f"), "1 2")
			same(t, "notice", r.TakeNotice(), sandboxReplaced)
			r.answer(who)
		}

		rewind := must(must(s.Find(ctx, "k", "", id)).Rollback(ctx, c.Caller, "c1"))
		same(t, "changed", fmt.Sprint(rewind.Changed), "[dir dir/g f]")
		session := must(s.Find(ctx, "k", "", id))
		same(t, "files", len(must(session.Files(ctx))), 1)
		same(t, "contents", readAll(must(session.OpenFile(ctx, "f"))), "1\n")

		var refusal *chat.Error
		c.DenyPaths = []string{"/**/*.env"}
		for _, path := range []string{"../x", "/x", "f/below", "x.env"} {
			if _, err := s.PutFile(ctx, c.Caller, id, path, strings.NewReader("x"), 1); !errors.As(err, &refusal) || refusal.Status != 400 {
				t.Errorf("putting %s: got %v, want status 400", path, err)
			}
		}
		if _, err := s.PutFile(ctx, c.Caller, id, "big", bytes.NewReader(make([]byte, 2<<20)), 2<<20); !errors.Is(err, workspace.ErrQuota) {
			t.Errorf("putting too much: got %v", err)
		}
		if _, err := session.Rollback(ctx, c.Caller, "c77"); !errors.As(err, &refusal) || refusal.Status != 400 {
			t.Errorf("an unknown checkpoint: %v", err)
		}

		named := w.client()
		named.Name, named.User = "new", "ann"
		must(s.PutFile(ctx, named.Caller, "new", "f", strings.NewReader("3"), 1))
		r := named.ask(other, "q")
		same(t, "a session that PUT created", r.bash("cat f"), "3")
		same(t, "its notice", r.TakeNotice(), "")
		for _, who := range [][3]string{{"k", "", "new"}, {"k", "bob", "new"}, {"k2", "ann", "new"}, {"k2", "", id}, {"k", "bob", id}} {
			_, err := s.Find(ctx, who[0], who[1], who[2])
			same(t, fmt.Sprint(who), err, ErrNotFound)
		}
	})
}

func TestTranscriptDiffAndList(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, ctx := w.replica(), t.Context()
		c, id := w.client().turn(s, "Apples", "echo old | tee f")
		c = c.ask(s, "plain").answer("chat")
		c.turn(s, "q2", "echo new | tee f; printf '\\0' > binary")
		_, fork := c.turn(s, "edited", "echo fork")
		live := w.client()
		live.Key = "k2"
		live.ask(s, "Pears").call("working")

		said := func(id string) string {
			var items []history.Item
			for _, m := range must(must(s.Locate(ctx, id)).Transcript(ctx)).Messages {
				items = append(items, history.Item{Message: m})
			}
			return sketch(items)
		}
		same(t, "transcript", said(id), "Apples (tool) old re:Apples plain chat q2 (tool) new re:q2")
		same(t, "the fork's", said(fork), "Apples (tool) old re:Apples plain chat edited (tool) fork re:edited")

		session := must(s.Locate(ctx, id))
		changes, _, err := session.Diff(ctx, must(session.Transcript(ctx)).Steps[2].Checkpoint)
		if err != nil || len(changes) != 2 || changes[0].Before != nil || changes[0].Diff != "" || changes[0].NoDiff == "" || !strings.HasSuffix(changes[1].Diff, "-old\n+new\n") {
			t.Errorf("changes: %+v", changes)
		}

		for query, want := range map[Query]string{
			{Limit: 1}: "Pears Apples Apples", {Search: "aPPle"}: "Apples Apples", {Search: "pears k2"}: "Pears", {Key: "k2"}: "Pears", {Search: fork}: "Apples",
		} {
			var titles []string
			for more := true; more; more = query.After != "" {
				page := must(s.List(ctx, query))
				for _, found := range page.Data {
					titles = append(titles, found.Title)
				}
				query.After = page.Next
			}
			same(t, fmt.Sprintf("%+v", query), strings.Join(titles, " "), want)
		}
	})
}

func TestDeleteRemovesAllThatNoForkNeeds(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, ctx := w.replica(), t.Context()
		first, id := w.client().turn(s, "q1", "echo inherited > f")
		second, _ := first.turn(s, "private-question", "echo private-file > g")
		branch, fork := first.turn(s, "edited", "true")
		running := second.ask(s, "q3").call("private-result")

		check(must(s.Find(ctx, "k", "", id)).Delete(ctx))
		same(t, "a request at work", running.SaveRound(ctx, roundOf("tool", "private-late")), ErrClaimLost)
		has(t, w.stored(), "private", false)
		second.ask(s, "more").wantHistory("q1 re:q1 private-question re:private-question more")
		other := w.replica()
		r := branch.ask(other, "more")
		same(t, "the fork's files", r.bash("cat f"), "inherited")
		r.answer("a")

		check(must(s.Find(ctx, "k", "", fork)).Delete(ctx))
		testenv.Eventually(t, "the other replica's sandbox to go", func() bool { return other.opts.Pool.Stats().Idle == 0 })
		same(t, "blobs", w.stored(), "")
		same(t, "records", fmt.Sprint(w.store.left(ctx)), "[]")
		for _, index := range [][2]string{{"", recentIndex}, {"", dueIndex}, {"k", forksIndex(id)}} {
			same(t, index[1], len(must(w.store.Range(ctx, index[0], index[1], math.MaxInt64, 0))), 0)
		}
	})
}

func TestDroppedContentsAreCollectedAfterTheGracePeriod(t *testing.T) {
	onBothStores(t, func(t *testing.T, w *world) {
		s, ctx := w.replica(), t.Context()
		c, id := w.client().turn(s, "q1", "echo pinned-version > f")
		r := c.ask(s, "q2")
		r.bash("echo dropped-version > f")
		for i := range 50 {
			r.bash(fmt.Sprintf("echo %d > f", i))
		}
		r.answer("a")

		check(s.sweep(ctx, "k", id, ""))
		has(t, w.stored(), "dropped-version", true)
		w.pass(grace + time.Minute)
		check(s.collect(ctx))
		has(t, w.stored(), "dropped-version", false)
		same(t, "a fork from the first turn", c.ask(s, "edited").bash("cat f"), "pinned-version")
	})
}
