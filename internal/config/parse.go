package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// parse sets a value of any of the settings' scalar types from its text.
func parse(text string, into reflect.Value) (err error) {
	trimmed := strings.TrimSpace(text)
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *bool:
		*target, err = parseBool(trimmed)
	case *Size:
		*target, err = parseSize(trimmed)
	case *time.Duration:
		*target, err = parseDuration(trimmed)
	case *time.Time:
		*target, err = parseTime(trimmed)
	case *float64:
		*target, err = parseNumber(trimmed)
	default:
		var n float64
		if n, err = parseNumber(trimmed); err == nil && (n != math.Trunc(n) || into.OverflowInt(int64(n))) {
			err = errors.New("write a whole number")
		}
		into.SetInt(int64(n))
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("write true or false")
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil || math.IsNaN(n) {
		return 0, errors.New("write a plain number such as 20 or 0.5, with no unit and no commas")
	}
	if math.Abs(n) > 1e15 {
		return 0, errors.New("write a number of at most 1e15")
	}
	return n, nil
}

// choose returns the choice that text spells in any letter case.
func choose(text string, choices []string) (string, error) {
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice, nil
		}
	}
	return text, fmt.Errorf("use %s", either(choices))
}

// checkRange holds a number to bounds, written "low..high" or "low..".
func checkRange(value reflect.Value, bounds string) error {
	if !value.CanInt() && !value.CanFloat() {
		return nil
	}
	bound := func(text string) float64 {
		v := reflect.New(value.Type()).Elem()
		_ = parse(text, v) // a test parses every tag
		return magnitude(v)
	}
	low, high, _ := strings.Cut(cmp.Or(bounds, "0.."), "..")
	switch n := magnitude(value); {
	case high == "" && n < bound(low):
		return fmt.Errorf("use at least %s", low)
	case high != "" && (n < bound(low) || n > bound(high)):
		return fmt.Errorf("use a value from %s to %s", low, high)
	}
	return nil
}

func magnitude(v reflect.Value) float64 {
	if v.CanFloat() {
		return v.Float()
	}
	return float64(v.Int())
}
