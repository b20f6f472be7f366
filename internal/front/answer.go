package front

import "toolgate/internal/run"

// Answer runs req, and writes its events through encoder.
func (x *Exchange) Answer(req *run.Request, encoder Encoder) error {
	x.run = x.Runner.New(req, x.Relay(encoder, req.Chat.Stream))
	x.relay.progress = req.Chat.Stream && x.ShowsProgress()
	err := x.run.Do(x.Ctx())
	x.relay.stop()

	done := x.run.Summary()
	x.Scope.Session = done.Session
	x.Summary.Stream, x.Summary.Stopped = req.Chat.Stream, done.Report.Stopped
	x.Summary.Iterations, x.Summary.ToolCalls = done.Report.Iterations, len(done.Report.ToolCalls)
	x.NoteSpending(done.Spent)
	x.Summary.FirstToken = x.relay.firstText
	return err
}

// Count returns the input tokens of req's first round.
func (x *Exchange) Count(req *run.Request) (int, error) {
	return x.Runner.Count(x.Ctx(), req, x.Settings.Router.Count)
}

// Start runs req in the background, where it counts as in flight until it has
// ended or moved, and returns its id. data is for the front's Revive.
func (x *Exchange) Start(front string, req *run.Request, data []byte, client run.Client) (id string, err error) {
	share := x.share
	x.share = nil
	if id, err = x.Runner.Start(x.Ctx(), req, run.Background{Front: front, Data: data}, client, share.leave); err == nil {
		x.Header().Set("X-Toolgate-Run", id)
	}
	return id, err
}

// NoteSpending puts what the request's upstream calls used into its summary.
func (x *Exchange) NoteSpending(spent run.Spending) {
	x.Summary.Served, x.Summary.Tokens, x.Summary.CostUSD = spent.Served, spent.Tokens(), spent.Cost.Dollars()
	x.Summary.Unpriced = spent.Unpriced
}
