package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// fetch makes a request with no body. Its errors quote no URL, which may hold a key.
func fetch(ctx context.Context, method string, target *url.URL, header http.Header, redirects bool) (status int, body []byte, err error) {
	client := http.Client{}
	if !redirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do((&http.Request{Method: method, URL: target, Header: header, Close: true}).WithContext(ctx))
	if err != nil {
		return 0, nil, fmt.Errorf("there is no answer: %w\nCheck the address, and that the server is running", errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 8<<20))
	return response.StatusCode, body, err
}

func (c *Config) checkJWKS(ctx context.Context, _ *slog.Logger) error {
	const hint = "use the jwks_uri in your provider's /.well-known/openid-configuration"
	target, err := url.Parse(c.Auth.JWT.JWKSURL)
	if err != nil {
		return errors.New("auth.jwt.jwks_url: it is not a URL; " + hint)
	}
	switch status, body, err := fetch(ctx, http.MethodGet, target, http.Header{}, true); {
	case err != nil:
		return fmt.Errorf("auth.jwt.jwks_url: %w", err)
	case status != http.StatusOK:
		return fmt.Errorf("auth.jwt.jwks_url: the server answers with status %d; %s", status, hint)
	case !gjson.GetBytes(body, "keys.0.kty").Exists():
		return errors.New("auth.jwt.jwks_url: the answer holds no keys; " + hint)
	}
	return nil
}

// generationRoute is what a model API's URL may have after its base.
var generationRoute = regexp.MustCompile(`/(chat/completions|responses|messages)$`)

func basePath(target *url.URL) string { return generationRoute.ReplaceAllString(target.Path, "") }

// address returns the agent's URL, and the headers that it is called with.
func (a Agent) address() (*url.URL, http.Header, error) {
	target, err := url.Parse(strings.TrimSpace(a.URL))
	if err != nil {
		return nil, nil, errors.New("it is malformed")
	}
	header := http.Header{}
	if key := strings.TrimSpace(a.APIKey); a.kind() == "anthropic" {
		header = http.Header{"X-Api-Key": {key}, "Anthropic-Version": {"2023-06-01"}}
	} else if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	for name, value := range a.Headers {
		header.Set(name, value)
	}
	return target, header, nil
}

// get asks a model API for a path under its base.
func (a Agent) get(ctx context.Context, path string) (status int, answer gjson.Result, err error) {
	base, header, err := a.address()
	if err != nil {
		return 0, answer, err
	}
	base.Path = cmp.Or(basePath(base), "/")
	status, body, err := fetch(ctx, http.MethodGet, base.JoinPath(path), header, false)
	return status, gjson.ParseBytes(body), err
}

// FirstModel returns the first model that the agent's server lists.
func (a Agent) FirstModel(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	status, answer, err := a.get(ctx, "models")
	if id := answer.Get("data.0.id").Str; id != "" || err != nil {
		return id, err
	}
	return "", fmt.Errorf("its answer, with status %d, lists none", status)
}

// probe asks only what cannot start a reply. Its errors begin with the key at fault.
func (a Agent) probe(ctx context.Context, log *slog.Logger) error {
	spec, err := a.spec(0)
	if err != nil || a.kind() == "demo" {
		return err
	}
	target, header, err := a.address()
	if err != nil {
		return fmt.Errorf("url: %w", err)
	}
	if spec.ModelAPI {
		return a.probeModels(ctx, log, basePath(target))
	}
	status, _, err := fetch(ctx, http.MethodOptions, target, header, false)
	if status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented {
		return nil // the route takes only POST
	}
	return a.judge(log, "OPTIONS", status, err)
}

func (a Agent) probeModels(ctx context.Context, log *slog.Logger, base string) error {
	status, answer, err := a.get(ctx, "models")
	if err == nil && !answer.Get("data").IsArray() && !strings.HasSuffix(strings.TrimRight(base, "/"), "/v1") {
		if _, other, _ := a.get(ctx, "v1/models"); other.Get("data").IsArray() {
			return errors.New("url: the API is under /v1; add that to the end")
		}
	}
	model, models := strings.TrimSpace(a.Model), answer.Get("data.#.id").Array()
	isModel := func(listed gjson.Result) bool { return strings.HasPrefix(listed.Str, model) }
	switch {
	case status != http.StatusOK:
	case len(models) == 0:
		log.Warn("the server lists no models; check that url is the API's base, and that a model is loaded")
	case model != "" && !answer.Get("has_more").Bool() && !slices.ContainsFunc(models, isModel):
		log.Warn(fmt.Sprintf("the server does not list the model %q; unless that is an alias, use one that it does, such as %q",
			model, models[0].Str))
	}
	return a.judge(log, "a request for its models", status, err)
}

// judge fails only what a reply would meet too: a server may refuse this request and still take a chat.
func (a Agent) judge(log *slog.Logger, request string, status int, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("url: %w", err)
	case status == http.StatusUnauthorized && a.ForwardToken:
		log.Warn("the server wants a user's token, which a check does not have")
	case status == http.StatusUnauthorized:
		return errors.New("api_key: the server refuses it, with status 401; set a valid one")
	case status >= 500:
		return fmt.Errorf("url: the server answers with status %d; look in its log", status)
	case status >= 400:
		log.Warn(fmt.Sprintf("the server answers %s with status %d; if real requests fail too, check url and api_key", request, status))
	case status >= 300:
		return fmt.Errorf("url: the server redirects, with status %d, and Spool follows no redirect; use the final address", status)
	}
	return nil
}
