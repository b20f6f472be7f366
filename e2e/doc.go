// Package e2e tests the built program from outside, with real SDKs, sandboxes
// and servers. Only the model is scripted.
package e2e
