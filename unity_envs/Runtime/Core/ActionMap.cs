using System;
using System.Collections.Generic;
using System.Linq;

namespace MLAgentsTransfer.Core
{
    /// <summary>Follows each actuator to its new place. The trainer is sent only the sum of their actions.</summary>
    static class ActionMap
    {
        // The trainer refuses it, so a map cannot be used before its gaps are filled.
        const string k_Unknown = "\"?\"";

        public static IEnumerable<string> Lines(List<ActuatorLayout> olds, List<ActuatorLayout> news)
        {
            (olds, news) = (WithInputsAsOne(olds), WithInputsAsOne(news));
            var origins = Pairing.Origins(olds, news,
                (each, _) => each.isTheAgentsOwn ? "" : $"named {each.name}",
                (each, _) => $"{each.continuous} and {Yaml.List(each.branches)}");
            var (continuous, branches) = (new List<string>(), new List<string>());
            yield return "action_map:";
            foreach (var (now, origin) in news.Zip(origins, (now, origin) => (now, origin)))
            {
                var was = origin == Pairing.None ? new ActuatorLayout() : olds[origin];
                var earlier = olds.Take(origin).ToList();
                // Unity sorts an Input Actuator's actions by names that it shows only in Play mode.
                var isShuffled = origin != Pairing.None && now.name == ActuatorLayout.InputSystemName
                    && !(was.continuous == now.continuous && was.branches.SequenceEqual(now.branches));
                continuous.AddRange(Places(earlier.Sum(each => each.continuous), was.continuous, now.continuous, isShuffled));
                var places = Places(earlier.Sum(each => each.branches.Length), was.branches.Length, now.branches.Length, isShuffled);
                branches.AddRange(places.Select((place, index) =>
                    place != k_Unknown && index < was.branches.Length && now.branches[index] < was.branches[index]
                        ? $"{{from: {place}, options: {Yaml.List(Places(0, was.branches[index], now.branches[index]))}}}"
                        : place));
                yield return $"  # {Yaml.Quoted(now.name)}: {now.continuous} continuous, branches {Yaml.List(now.branches)}";
            }
            yield return $"  continuous: {Yaml.List(continuous)}";
            yield return $"  branches: {Yaml.List(branches)}";
            if (continuous.Concat(branches).Any(entry => entry.Contains(k_Unknown)))
            {
                yield return $"  # Only you know which came or went: replace each {k_Unknown} with the old position, from 0, or new.";
            }
        }

        /// <summary>A layout that was remembered earlier may list an Input Actuator's actuators one by one.</summary>
        static List<ActuatorLayout> WithInputsAsOne(List<ActuatorLayout> actuators) => actuators
            .GroupBy(each => each.name.StartsWith(ActuatorLayout.InputSystemName, StringComparison.Ordinal) ? null : each)
            .Select(group => group.Key ?? new ActuatorLayout
            {
                name = ActuatorLayout.InputSystemName,
                continuous = group.Sum(each => each.continuous),
                branches = group.SelectMany(each => each.branches).OrderBy(size => size).ToArray(),
            })
            .ToList();

        /// <summary>Within one actuator, additions are taken to be at the end.</summary>
        static IEnumerable<string> Places(int first, int had, int has, bool isShuffled = false) =>
            Enumerable.Range(0, has).Select(index => has < had || isShuffled ? k_Unknown : index < had ? $"{first + index}" : "new");
    }
}
