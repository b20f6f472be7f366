package config

import (
	"encoding/base64"
	"strings"
)

const maxThresholds = 10

// Alerts says where to report that a budget is filling up.
type Alerts struct {
	URL    string    `koanf:"url"` // empty: nowhere
	Secret string    `koanf:"secret"`
	At     []float64 `koanf:"at"` // see Thresholds
}

var usualThresholds = []float64{0.8, 1}

// Thresholds returns the shares of a budget at which an alert is due.
func (a Alerts) Thresholds() []float64 {
	if a.At == nil {
		return usualThresholds
	}
	return a.At
}

func (a Alerts) check() error {
	if len(a.At) > maxThresholds {
		return fault("alerts.at", "has %d entries; use at most %d", len(a.At), maxThresholds)
	}
	for i, share := range a.At {
		if share <= 0 || share > 1 {
			return fault(item("alerts.at", i), "is %v; write a share above 0 and up to 1, such as 0.8 for 80%%", share)
		}
	}
	if a.URL == "" {
		return nil
	}
	if _, err := parseWebURL("alerts.url", a.URL, "https://hooks.example.com/toolgate"); err != nil {
		return err
	}
	if key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(a.Secret, "whsec_")); err != nil || len(key) == 0 {
		return fault("alerts.secret", "is missing or not base64, and every alert is signed; make one with: echo whsec_$(openssl rand -base64 32)")
	}
	return nil
}
