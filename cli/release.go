package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/jobsweep/jobsweep/cleanup"
	"github.com/jobsweep/jobsweep/internal/text"
	"github.com/jobsweep/jobsweep/policy"
)

// What the chart calls things.
const (
	valuesKey     = "values.json"
	policyKey     = "policy.yaml"
	archiveVolume = "/archive"
)

// readRelease reads the settings of a Helm release, if --values or --installed names one.
// From then on, its policy lies beneath the flags and variables.
func (a *app) readRelease(ctx context.Context) (err error) {
	a.Values.yieldTo(a.Installed.fromFlag)
	a.Installed.yieldTo(a.Values.fromFlag)
	switch {
	case a.Values.given && a.Installed.given:
		return usagef("--values and --installed each give a release's settings: give one of them")
	case a.Values.given:
		a.release, err = a.readValuesFile(ctx)
	case a.Installed.given:
		a.release, err = a.readInstalled(ctx)
	}
	if a.release == nil {
		return err
	}
	if unread := a.release.unreadSettings(); len(unread) > 0 {
		message := "the release may also get settings from " + strings.Join(unread, ", ") +
			", which jobsweep does not read, so its own pass can differ: give any such settings as flags too"
		a.tellWarnings([]policy.Warning{{Code: "settings-unread", Message: text.Clean(message)}})
	}
	return nil
}

func (a *app) readValuesFile(ctx context.Context) (*chartValues, error) {
	paths := slices.Compact(a.Values.value) // cobra parses the flags twice for a completion
	switch {
	case len(paths) > 1:
		return nil, usagef("--values takes one file, and does not merge several as Helm does")
	case paths[0] == "-" && slices.Contains(a.Filename.value, "-"):
		return nil, usagef("--values and -f cannot both read stdin: give one of them a file")
	}
	name, data, err := a.readSettingsFile(ctx, paths[0])
	if err != nil {
		return nil, usageError{err}
	}
	if len(bytes.TrimSpace(data)) == 0 { // usually the output of a command that failed
		return nil, usagef("--values: %s is empty: write {} for the chart's own values", name)
	}
	values, err := parseValues(name, data)
	if err != nil {
		return nil, usageError{err}
	}
	return values, nil
}

func (a *app) readInstalled(ctx context.Context) (*chartValues, error) {
	configMap, err := a.getConfigMap(ctx, a.Installed.value)
	if err != nil {
		return nil, err
	}
	values, err := parseInstalled(configMap)
	if err != nil {
		return nil, fmt.Errorf("--installed: ConfigMap %s is not as the chart writes it, so check the name, "+
			"and that the release and this jobsweep are up to date: %w", a.Installed.value, err)
	}
	return values, nil
}

func parseInstalled(configMap *corev1.ConfigMap) (*chartValues, error) {
	values, err := parseValues(valuesKey, []byte(configMap.Data[valuesKey]))
	if err != nil {
		return nil, err
	}
	if values.Kind == "" { // which the chart always writes
		return nil, errors.New("it has no settings under the key " + valuesKey)
	}
	file, err := policy.Parse(policyKey, []byte(configMap.Data[policyKey]))
	values.policy.Defaults, values.policy.Rules = file.Defaults, file.Rules
	return values, err
}

func (a *app) getConfigMap(ctx context.Context, name types.NamespacedName) (*corev1.ConfigMap, error) {
	c, err := a.connect()
	if errors.Is(err, errNoCluster) {
		return nil, errors.New("--installed reads a cluster, and none is configured: set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(a.RequestTimeout.value, cleanup.DefaultRequestTimeout))
	defer cancel()
	configMap, err := c.client.CoreV1().ConfigMaps(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("--installed: there is no ConfigMap %s: "+
			"check the release's namespace and full name, and upgrade a release that has none", name)
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("--installed: missing permission to get ConfigMap %s: "+
			"ask to be added to the chart's rbac.readers", name)
	case err != nil:
		return nil, fmt.Errorf("--installed: cannot get ConfigMap %s: %w", name, err)
	}
	return configMap, nil
}

// rehearseRelease gives a pass the settings that the release's own pass has, if a release is named.
func (a *app) rehearseRelease(ctx context.Context) error {
	if (a.Values.given || a.Installed.given) && !a.DryRun.value && !a.Filename.given {
		return usagef("--values and --installed, and their variables, cannot be used in a run that deletes: add --dry-run")
	}
	if err := a.readRelease(ctx); a.release == nil {
		return err
	}
	if err := a.takeScope(a.release); err != nil {
		return err
	}
	// The chart tells a dry run of the archive only if that watches.
	if !a.release.DryRun || a.release.Watch.Enabled {
		if err := a.takeArchive(a.release); err != nil {
			return err
		}
	}
	return a.takePlan(ctx)
}

// consultRelease gives a question the settings of the release, if one is named.
func (a *app) consultRelease(ctx context.Context) error {
	if err := a.readRelease(ctx); a.release == nil {
		return err
	}
	ownArchive := a.Archive.given
	if err := errors.Join(a.takeScope(a.release), a.takeArchive(a.release)); err != nil {
		return usageError{err}
	}
	if !ownArchive && a.Archive.value == archiveVolume && !cleanup.IsArchive(archiveVolume) {
		a.Archive = option[string]{}
		a.note("The release's archive is on a volume, which is not mounted here, so it is not read.")
	}
	return nil
}

// reasonsToDeleteNothing say where the release would not do what its policy says.
func (v *chartValues) reasonsToDeleteNothing(asked []string) (warnings []policy.Warning) {
	warn := func(applies bool, message string) {
		if applies {
			warnings = append(warnings, policy.Warning{Code: "release-deletes-nothing", Message: text.Clean(message)})
		}
	}
	warn(v.DryRun, "the release is a dry run, so it deletes nothing yet")
	warn(v.Kind == "Deployment" && !v.makesPasses(), "the release only watches, and deletes nothing")
	warn(v.Kind != "Deployment" && v.CronJob.Suspend, "the release's CronJob is suspended, so it deletes nothing for now")
	for _, namespace := range asked {
		warn(len(v.Namespaces) > 0 && !slices.Contains(v.Namespaces, namespace), "the release does not clean namespace "+namespace)
	}
	return warnings
}

// fromValue sets an option from a chart value, unless a flag or a variable has set it.
func fromValue[T any](o *option[T], key string, values ...string) error {
	value := strings.Join(values, ",")
	if o.given || value == "" {
		return nil
	}
	if err := o.Decode(value); err != nil {
		return badValue(key, value, err)
	}
	return nil
}

func (s *settings) takeScope(v *chartValues) error {
	if slices.Contains(v.Namespaces, "") { // which would otherwise stand for all
		return badValue("namespaces", "", errEmpty)
	}
	if !s.Namespace.given && !s.AllNamespaces.given {
		if err := fromValue(&s.Namespace, "namespaces", v.Namespaces...); err != nil {
			return err
		}
		s.AllNamespaces.value = !s.Namespace.given
	}
	return errors.Join(
		fromValue(&s.ExcludeNamespace, "excludeNamespaces", v.ExcludeNamespaces...),
		fromValue(&s.Selector, "selector", v.Selector))
}

// takeArchive takes the S3 server only with the bucket, so that it gets no request that is meant for another archive.
func (s *settings) takeArchive(v *chartValues) error {
	if !v.Archive.Enabled {
		return nil
	}
	err, s3 := fromValue(&s.ArchiveWhen, "archive.when", v.Archive.When), v.Archive.S3
	if s.Archive.given {
		return err
	}
	if s3.URL != "" && !strings.HasPrefix(s3.URL, "s3://") {
		return badValue("archive.s3.url", s3.URL, errors.New("write s3://BUCKET/PREFIX"))
	}
	s.archiveRegion = s3.Region
	return errors.Join(err,
		fromValue(&s.Archive, "archive.s3.url", cmp.Or(s3.URL, archiveVolume)),
		fromValue(&s.ArchiveEndpoint, "archive.s3.endpoint", s3.Endpoint),
		fromValue(&s.ArchiveAddressing, "archive.s3.addressing", s3.Addressing))
}

// takePlan reads the reviewed plan that limits the release, unless --plan gives another.
func (a *app) takePlan(ctx context.Context) (err error) {
	switch plan := a.release.Plan; {
	case a.Plan.given:
	case plan.Report != nil:
		if a.releasePlan, err = cleanup.ReadReviewedPlan(strings.NewReader(*plan.Report)); err != nil {
			return usagef("the release's plan.report: %w", err)
		}
	case plan.ExistingConfigMap != "" && a.Installed.given:
		name := types.NamespacedName{Namespace: a.Installed.value.Namespace, Name: plan.ExistingConfigMap}
		a.releasePlan, err = a.readPlanIn(ctx, name, plan.Key)
	case plan.ExistingConfigMap != "":
		return usagef("--values: the file has only the name of plan.existingConfigMap: give that report with --plan FILE")
	}
	return err
}

func (a *app) readPlanIn(ctx context.Context, name types.NamespacedName, key string) (*cleanup.ReviewedPlan, error) {
	configMap, err := a.getConfigMap(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the release's plan: %w", err)
	}
	report := cmp.Or(configMap.Data[key], string(configMap.BinaryData[key]))
	plan, err := cleanup.ReadReviewedPlan(strings.NewReader(report))
	if err != nil {
		return nil, fmt.Errorf("--installed: the release's plan, under the key %s of ConfigMap %s: %w", key, name, err)
	}
	return plan, nil
}

// passRhythm is what a pass knows of the time between passes, and of a watch beside them.
func (s *settings) passRhythm() (interval time.Duration, watched bool) {
	loop, watched := s.Schedule.value, s.Watch.value
	if s.release != nil && !s.Schedule.given {
		loop = s.release.loop
	}
	if s.release != nil && !s.Watch.given {
		watched = s.release.Watch.Enabled
	}
	return longestInterval(loop, time.Now()), watched
}
