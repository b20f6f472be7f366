package run

import (
	"reflect"
	"testing"
)

func TestEventsKeepTheirStoredForm(t *testing.T) {
	for stored, e := range map[string]Event{
		`{"paused":{"Tool":"<t>"}}`:      &Paused{"<t>"},
		`{"restarted":{}}`:               &Restarted{},
		`{"round_ended":{"Files":null}}`: &RoundEnded{},
		`{"call_started":{"ID":"c","Name":"","Arguments":"","Session":"","UID":""}}`: &CallStarted{Call{ID: "c"}},
	} {
		same(t, "written", string(encodeEvent(e)), stored)
		if read := must(decodeEvent([]byte(stored))); !reflect.DeepEqual(read, e) {
			t.Errorf("%s is read as %#v", stored, read)
		}
	}
}
