package config

import (
	"cmp"
	"regexp"
	"strings"
)

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// expand replaces each ${NAME} in one of the file's values. $${ stands for ${.
func (d *decoder) expand(place, text string) (_ string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		value, failure := d.lookUp(place, strings.Trim(match, "${}"))
		err = cmp.Or(err, failure)
		return value
	})
	return text, err
}

func (d *decoder) lookUp(place, name string) (string, error) {
	value, set := d.environment[name]
	switch {
	case name == "":
		return "", fault(place, "has a ${ that is not of the form ${NAME}; write $${ to keep it as text")
	case LooksSecret(name) && strings.HasSuffix(place, ".instructions"):
		return "", fault(place, "would put ${%s}, which looks like a secret, into every prompt; remove it", name)
	case !set:
		return "", fault(place, "uses ${%s}, which is not set; set it in the environment, or write $${%[1]s} to keep it as text", name)
	case LooksSecret(name) && !strings.HasPrefix(place, "sandbox.env."):
		d.secrets = append(d.secrets, value)
	}
	return value, nil
}
