package responses

import (
	"strings"

	"toolgate/internal/rawjson"
)

// vendorData are the members by which a request names what is stored at a vendor.
// All keys share the operator's account there, so only open mode may use them.
var vendorData = map[string]bool{
	"file_id": true, "file_ids": true, "vector_store_ids": true, "container_id": true,
	"skill_id": true, "tunnel_id": true, "comparison_response_id": true,
}

// lacksResult reports whether an item is a hosted tool's call whose result the vendor would look up by its id.
func lacksResult(e entry) bool {
	return (e.kind == "image_generation_call" || e.kind == "file_search_call") && e.id() != "" && e.Get("result").Or(e.Get("results")).Empty()
}

// findVendorData returns the first of vendorData at any depth of v, or "". One that holds an object is a schema's property.
func findVendorData(v rawjson.Value) (found string) {
	s := rawjson.NewScanner(v)
	var walk func() error
	walk = func() (err error) {
		switch s.Peek() {
		case rawjson.List:
			_, err = s.Array(walk)
		case rawjson.Map:
			_, err = s.Object(func(name []byte) error {
				if kind := s.Peek(); found == "" && kind != rawjson.None && kind != rawjson.Map && vendorData[strings.ToLower(string(name))] {
					found = string(name)
				}
				return walk()
			})
		default:
			_, err = s.Skip()
		}
		return err
	}
	_ = walk() // v is valid
	return found
}

const sharedAccount = "refers to data stored at the vendor, where all of this proxy's keys share one account; leave it out"

// needNative notes something that only an upstream of this API understands, or refuses it if it names data at the vendor.
func (t *translation) needNative(name string, raw rawjson.Value) error {
	if !t.open {
		if member := findVendorData(raw); member != "" {
			return faultf("", "is a %.64s whose %s "+sharedAccount, name, member)
		}
	}
	t.Source.Need(name)
	return nil
}
