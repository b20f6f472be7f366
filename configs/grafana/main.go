// Command grafana writes the dashboards into ./dashboards. Run it with
// `go generate ./configs/grafana` after changing one.
package main

//go:generate go run .

import (
	"log"
	"os"
)

func main() {
	for _, b := range boards {
		content, err := b.render()
		if err == nil {
			err = os.WriteFile(b.path(), content, 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
