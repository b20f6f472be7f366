package config

// Admin is the listener for metrics, the admin API and the console.
type Admin struct {
	Listen string       `koanf:"listen"`
	Token  string       `koanf:"token"`
	Tokens []AdminToken `koanf:"tokens"`
}

// An AdminToken lets one person or program use the admin API, under its own name.
type AdminToken struct {
	Name  string `koanf:"name"`
	Token string `koanf:"token"`
	Role  string `koanf:"role" oneof:"admin,viewer,billing"`
}

// MainAdmin is the name of whoever uses admin.token.
const MainAdmin = "admin.token"

func (a Admin) check() error {
	if a.Token != "" && !secretSyntax.MatchString(a.Token) {
		return fault(MainAdmin, "cannot be sent as a bearer token; use ASCII characters and no spaces")
	}
	names, owners := map[string]bool{MainAdmin: true}, map[string]string{a.Token: MainAdmin}
	for i, t := range a.Tokens {
		place := item("admin.tokens", i)
		if err := checkName(join(place, "name"), t.Name); err != nil {
			return err
		}
		switch {
		case names[t.Name]:
			return fault(place, "is a second token named %q; give each its own name", t.Name)
		case t.Role == "":
			return fault(place, "has no role; add role: admin, viewer or billing")
		case !secretSyntax.MatchString(t.Token):
			return fault(join(place, "token"), "is missing, or cannot be sent as a bearer token; use ASCII characters and no spaces")
		case owners[t.Token] != "":
			return fault(place, "has the same token as %s; give each its own", owners[t.Token])
		}
		names[t.Name], owners[t.Token] = true, t.Name
	}
	return nil
}
