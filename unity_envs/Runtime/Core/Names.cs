using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;

namespace MLAgentsTransfer.Core
{
    /// <summary>What ML-Agents and the trainer make of a sensor's or an actuator's name.</summary>
    public static class Names
    {
        const string k_Teacher = "Teacher/";
        static readonly Regex k_Stacking = new Regex(@"^(StackingSensor_size\d+_)*");

        /// <summary>The mark goes behind the stacking prefix, from which the trainer reads the frames.</summary>
        public static string ForTeacher(string name) =>
            IsForTeacher(name) ? name : Stacking(name) + k_Teacher + Unstacked(name);

        public static bool IsForTeacher(string name) => Unstacked(name).StartsWith(k_Teacher, StringComparison.Ordinal);

        public static string Unstacked(string name) => name.Substring(Stacking(name).Length);

        public static List<T> InUnitysOrder<T>(IEnumerable<T> items, Func<T, string> name) =>
            items.OrderBy(name, StringComparer.InvariantCulture).ToList();

        static string Stacking(string name) => k_Stacking.Match(name).Value;
    }
}
